behaviors:
  Hunter:
    trainer_type: sac
    hyperparameters:
      learning_rate: 1e-3
      batch_size: 64
      buffer_size: 20000
      buffer_init_steps: 200
      steps_per_update: 1
      init_entcoef: 0.05
    network_settings:
      hidden_units: 32
      num_layers: 2
    reward_signals:
      extrinsic:
        gamma: 0.9
