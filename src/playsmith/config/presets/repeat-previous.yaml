# Needs `pip install popgym`.
default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 512
    buffer_size: 2048
    learning_rate: 0.005
    beta: 0.005
    lambd: 0.5
    num_epoch: 4
    max_grad_norm: 0.5
    scale_rewards: true
  network_settings:
    hidden_units: 32
    num_layers: 1
    memory:
      sequence_length: 17
      memory_size: 96
  reward_signals:
    extrinsic:
      gamma: 0.5
  evaluation:
    episodes: 30
  max_steps: 200000
  summary_freq: 10000
env_settings:
  env_path: gym:popgym:popgym-RepeatPreviousEasy-v0
  num_envs: 16
checkpoint_settings:
  run_id: repeat-previous
