# On-policy: it gathers 1,024 decisions, learns from them over the next frames, and starts again.
behaviors:
  Keeper:
    trainer_type: ppo
    hyperparameters:
      batch_size: 128
      buffer_size: 1024
      learning_rate: 0.003
      learning_rate_schedule: constant
    network_settings:
      hidden_units: 32
    reward_signals:
      extrinsic:
        gamma: 0.95
