default_settings:
  trainer_type: sac
  hyperparameters:
    batch_size: 128
    buffer_size: 20000
    learning_rate: 0.003
    learning_rate_schedule: linear
    buffer_init_steps: 500
    init_entcoef: 0.3
    tau: 0.02
  network_settings:
    hidden_units: 64
  reward_signals:
    extrinsic:
      gamma: 0.98
  evaluation:
    episodes: 30
  max_steps: 20000
  summary_freq: 2000
env_settings:
  env_path: gym:Pendulum-v1
checkpoint_settings:
  run_id: pendulum
