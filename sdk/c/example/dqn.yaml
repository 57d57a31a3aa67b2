# Off-policy: it learns a little after every few decisions, from a store of past ones.
behaviors:
  Keeper:
    trainer_type: dqn
    hyperparameters:
      batch_size: 64
      buffer_size: 20000
      learning_rate: 0.002
      steps_per_update: 8
      exploration_steps: 20000
    network_settings:
      hidden_units: 32
    reward_signals:
      extrinsic:
        gamma: 0.95
