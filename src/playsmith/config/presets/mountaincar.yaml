default_settings:
  trainer_type: dqn
  hyperparameters:
    batch_size: 128
    buffer_size: 10000
    learning_rate: 0.01
    learning_rate_schedule: linear
    buffer_init_steps: 1000
    steps_per_update: 2
    update_interval: 32
    n_step: 10
    tau: 0.02
    exploration_steps: 10000
  network_settings:
    hidden_units: 64
  reward_signals:
    extrinsic:
      gamma: 0.98
  evaluation:
    episodes: 20
  max_steps: 120000
  summary_freq: 5000
env_settings:
  env_path: gym:MountainCar-v0
  num_envs: 4
checkpoint_settings:
  run_id: mountaincar
