# Needs `pip install Box2D pygame-ce`.
default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 256
    buffer_size: 4096
    learning_rate: 0.002
    beta: 0.01
    lambd: 0.98
    num_epoch: 8
    max_grad_norm: 0.5
    scale_rewards: true
  network_settings:
    hidden_units: 64
    normalize: true
  reward_signals:
    extrinsic:
      gamma: 0.995
  evaluation:
    episodes: 20
  time_horizon: 1000
  max_steps: 500000
  summary_freq: 50000
env_settings:
  env_path: gym:LunarLander-v3
  num_envs: 16
checkpoint_settings:
  run_id: lunarlander
