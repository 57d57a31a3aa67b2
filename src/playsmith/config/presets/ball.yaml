behaviors:
  Ball:
    trainer_type: ppo
    hyperparameters:
      batch_size: 128
      buffer_size: 2048
      learning_rate: 0.001
      beta: 0.001
      num_epoch: 5
      joint_ratio: true
      max_grad_norm: 0.5
      scale_rewards: true
    network_settings:
      hidden_units: 64
      normalize: true
    time_horizon: 200
    max_steps: 150000
    summary_freq: 10000
env_settings:
  env_path: game:ball
checkpoint_settings:
  run_id: ball
