default_settings:
  trainer_type: dqn
  hyperparameters:
    batch_size: 64
    buffer_size: 50000
    learning_rate: 0.001
    learning_rate_schedule: linear
    buffer_init_steps: 1000
    steps_per_update: 2
    update_interval: 32
    n_step: 5
    exploration_steps: 8000
  network_settings:
    hidden_units: 128
    normalize: true
  evaluation:
    episodes: 10
  max_steps: 50000
  summary_freq: 5000
env_settings:
  env_path: gym:CartPole-v1
checkpoint_settings:
  run_id: cartpole-dqn
