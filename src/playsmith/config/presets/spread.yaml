default_settings:
  trainer_type: poca
  hyperparameters:
    batch_size: 192
    buffer_size: 1500
    learning_rate: 0.002
    beta: 0.01
    lambd: 0.8
    num_epoch: 4
    max_grad_norm: 0.5
    scale_rewards: true
  network_settings:
    hidden_units: 64
    normalize: true
  reward_signals:
    extrinsic:
      gamma: 0.9
  max_steps: 120000
  summary_freq: 12000
env_settings:
  env_path: pettingzoo:mpe2.simple_spread_v4
checkpoint_settings:
  run_id: spread
