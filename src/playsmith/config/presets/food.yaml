behaviors:
  Food:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 4096
      learning_rate: 0.001
      beta: 0.005
      lambd: 0.9
      num_epoch: 4
      joint_ratio: true
      max_grad_norm: 0.5
      scale_rewards: true
    network_settings:
      hidden_units: 128
    reward_signals:
      extrinsic:
        gamma: 0.95
    max_steps: 600000
    summary_freq: 20000
env_settings:
  env_path: game:food
checkpoint_settings:
  run_id: food
