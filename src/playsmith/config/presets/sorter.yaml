behaviors:
  Sorter:
    trainer_type: ppo
    hyperparameters:
      batch_size: 128
      buffer_size: 1024
      learning_rate: 0.001
      beta: 0.005
      lambd: 0.8
      num_epoch: 3
      max_grad_norm: 0.5
      shared_critic: true
    network_settings:
      hidden_units: 64
      num_layers: 1
    reward_signals:
      extrinsic:
        gamma: 0.9
    max_steps: 30000
    summary_freq: 5000
env_settings:
  env_path: game:sorter
checkpoint_settings:
  run_id: sorter
