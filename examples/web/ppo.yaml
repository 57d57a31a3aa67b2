# On-policy: the hunters gather four seconds of decisions, learn from them, and start again.
behaviors:
  Hunter:
    trainer_type: ppo
    hyperparameters:
      batch_size: 32
      buffer_size: 128
      num_epoch: 4
      learning_rate: 0.003
      learning_rate_schedule: constant
    network_settings:
      hidden_units: 32
    reward_signals:
      extrinsic:
        gamma: 0.7
