default_settings:
  trainer_type: ppo
  hyperparameters:
    batch_size: 128
    buffer_size: 1024
    learning_rate: 0.003
    beta: 0.4
    num_epoch: 4
    max_grad_norm: 0.5
  network_settings:
    hidden_units: 128
  self_play:
    save_steps: 2000
    team_change: 2000
    swap_steps: 200
    window: 100
    play_against_latest_model_ratio: 0.2
  max_steps: 150000
  summary_freq: 15000
env_settings:
  env_path: pettingzoo:pettingzoo.classic.tictactoe_v3
  num_envs: 16
checkpoint_settings:
  run_id: tictactoe
