behaviors:
  Gridworld:
    trainer_type: ppo
    hyperparameters:
      batch_size: 128
      buffer_size: 1024
      learning_rate: 0.002
      beta: 0.02
      lambd: 0.8
      num_epoch: 3
      max_grad_norm: 0.5
    network_settings:
      hidden_units: 64
      goal_conditioning_type: none
    reward_signals:
      extrinsic:
        gamma: 0.9
    max_steps: 200000
    summary_freq: 10000
env_settings:
  env_path: game:gridworld
checkpoint_settings:
  run_id: gridworld
