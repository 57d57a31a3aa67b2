# Learns with no reward from the game. First: playsmith record --env game:food --out food.demo
behaviors:
  Food:
    trainer_type: sac
    hyperparameters:
      batch_size: 128
      buffer_size: 100000
      learning_rate: 0.001
      learning_rate_schedule: linear
      buffer_init_steps: 2000
      steps_per_update: 8
      init_entcoef: 0.02
      tau: 0.02
    reward_signals:
      gail:
        demo_path: food.demo
        use_actions: true
        gamma: 0.8
        learning_rate: 0.001
    max_steps: 60000
    summary_freq: 10000
env_settings:
  env_path: game:food
checkpoint_settings:
  run_id: food-gail
