behaviors:
  Pong:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      learning_rate: 0.002
      beta: 0.01
      lambd: 0.9
      num_epoch: 4
      max_grad_norm: 0.5
    network_settings:
      hidden_units: 64
    reward_signals:
      extrinsic:
        gamma: 0.97
    self_play:
      save_steps: 10000
      team_change: 50000
      swap_steps: 2000
    max_steps: 300000
    summary_freq: 20000
env_settings:
  env_path: game:pong
checkpoint_settings:
  run_id: pong
