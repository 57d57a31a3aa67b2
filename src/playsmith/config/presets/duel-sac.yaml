behaviors:
  Boss:
    trainer_type: sac
    hyperparameters:
      batch_size: 128
      learning_rate: 0.002
      learning_rate_schedule: linear
      buffer_init_steps: 1000
      steps_per_update: 4
      init_entcoef: 0.02
      tau: 0.02
    network_settings:
      hidden_units: 64
    reward_signals:
      extrinsic:
        gamma: 0.9
    max_steps: 40000
    summary_freq: 4000
environment_parameters:
  style: 0
env_settings:
  env_path: game:duel
  num_envs: 16
checkpoint_settings:
  run_id: duel-sac
