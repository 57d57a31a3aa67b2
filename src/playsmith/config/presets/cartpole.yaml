default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 128
    buffer_size: 1024
    learning_rate: 0.001
    beta: 0.001
    num_epoch: 10
    max_grad_norm: 0.5
    scale_rewards: true
  network_settings:
    hidden_units: 64
    normalize: true
  evaluation:
    episodes: 10
  time_horizon: 500
  max_steps: 100000
  summary_freq: 10000
env_settings:
  env_path: gym:CartPole-v1
  num_envs: 8
checkpoint_settings:
  run_id: cartpole
