default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 256
    buffer_size: 4096
    learning_rate: 0.002
    beta: 0.05
    lambd: 0.7
    num_epoch: 8
    max_grad_norm: 0.5
    scale_rewards: true
  network_settings:
    hidden_units: 64
    normalize: true
  reward_signals:
    extrinsic:
      gamma: 0.99
    # Random play seldom reaches the goal, and without this about a third of runs never do.
    rnd:
      gamma: 0.9
      strength: 1
      network_settings:
        hidden_units: 32
  evaluation:
    episodes: 50
  time_horizon: 500
  max_steps: 1000000
  summary_freq: 100000
env_settings:
  env_path: gym:Acrobot-v1
  num_envs: 16
checkpoint_settings:
  run_id: acrobot
