default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 128
    buffer_size: 2048
    learning_rate: 0.003
    beta: 0
    lambd: 0.9
    num_epoch: 4
    max_grad_norm: 0.5
    scale_rewards: true
  network_settings:
    hidden_units: 64
    normalize: true
  evaluation:
    episodes: 50
  time_horizon: 500
  max_steps: 300000
  summary_freq: 50000
env_settings:
  env_path: gym:Acrobot-v1
  num_envs: 8
checkpoint_settings:
  run_id: acrobot
