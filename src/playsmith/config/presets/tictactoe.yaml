# Both sides keep making random moves, so that the policy meets positions that good play avoids.
default_settings:
  trainer_type: dqn
  hyperparameters:
    batch_size: 128
    learning_rate: 0.003
    learning_rate_schedule: linear
    steps_per_update: 2
    update_interval: 64
    n_step: 1
    tau: 0.05
    exploration_final_eps: 0.3
    exploration_steps: 30000
  reward_signals:
    extrinsic:
      gamma: 0.9
  self_play:
    save_steps: 2000
    team_change: 1000
    swap_steps: 200
  max_steps: 80000
  summary_freq: 10000
env_settings:
  env_path: pettingzoo:pettingzoo.classic.tictactoe_v3
  num_envs: 16
checkpoint_settings:
  run_id: tictactoe
