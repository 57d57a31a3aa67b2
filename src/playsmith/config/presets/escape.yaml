behaviors:
  Escape:
    trainer_type: poca
    hyperparameters:
      batch_size: 256
      buffer_size: 2048
      learning_rate: 0.002
      beta: 0.01
      num_epoch: 3
      max_grad_norm: 0.5
    network_settings:
      hidden_units: 64
    reward_signals:
      extrinsic:
        gamma: 0.97
    max_steps: 100000
    summary_freq: 10000
env_settings:
  env_path: game:escape
checkpoint_settings:
  run_id: escape
