behaviors:
  Gridworld:
    trainer_type: ppo
    hyperparameters:
      batch_size: 128
      buffer_size: 1024
      learning_rate: 0.002
      beta: 0.01
      lambd: 0.8
      num_epoch: 3
      max_grad_norm: 0.5
      shared_critic: true
    network_settings:
      hidden_units: 64
    reward_signals:
      extrinsic:
        gamma: 0.9
    max_steps: 160000
    summary_freq: 10000
env_settings:
  env_path: game:gridworld
checkpoint_settings:
  run_id: gridworld
