# In this folder: playsmith bundle pupil.yaml --env python:tag:Tag --out bundles/pupil
behaviors:
  Hunter:
    trainer_type: cloning
    hyperparameters:
      batch_size: 32
      learning_rate: 0.003
    network_settings:
      hidden_units: 32
