# In this folder: playsmith bundle hunter.yaml --env python:tag:Tag --out bundles/hunter
behaviors:
  Hunter:
    trainer_type: dqn
    hyperparameters:
      batch_size: 64
      buffer_size: 4096
      learning_rate: 0.002
      steps_per_update: 1
      n_step: 1
      exploration_steps: 900  # half a minute of play
    network_settings:
      hidden_units: 32
    reward_signals:
      extrinsic:
        gamma: 0.5
