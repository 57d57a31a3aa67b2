# Off-policy: the hunters learn a little after every few decisions, from a store of past ones.
behaviors:
  Hunter:
    trainer_type: dqn
    hyperparameters:
      batch_size: 64
      buffer_size: 4096
      learning_rate: 0.001
      steps_per_update: 2
      n_step: 1
      exploration_steps: 1800  # a minute of play
    network_settings:
      hidden_units: 32
    reward_signals:
      extrinsic:
        gamma: 0.7
