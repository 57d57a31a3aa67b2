behaviors:
  Boss:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      learning_rate: 0.002
      beta: 0.005
      lambd: 0.8
      num_epoch: 4
      joint_ratio: true
      max_grad_norm: 0.5
      scale_rewards: true
    network_settings:
      hidden_units: 64
      normalize: true
    reward_signals:
      extrinsic:
        gamma: 0.9
    max_steps: 160000
    summary_freq: 20000
environment_parameters:
  style: 0
env_settings:
  env_path: game:duel
  num_envs: 16
checkpoint_settings:
  run_id: duel
