behaviors:
  Food:
    trainer_type: sac
    hyperparameters:
      batch_size: 128
      buffer_size: 200000
      learning_rate: 0.001
      learning_rate_schedule: linear
      buffer_init_steps: 2000
      steps_per_update: 8
      init_entcoef: 0.02
      tau: 0.02
    network_settings:
      hidden_units: 128
    reward_signals:
      extrinsic:
        gamma: 0.9
    max_steps: 100000
    summary_freq: 20000
env_settings:
  env_path: game:food
checkpoint_settings:
  run_id: food-sac
