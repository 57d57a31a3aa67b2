behaviors:
  Hallway:
    trainer_type: ppo
    hyperparameters:
      batch_size: 256
      buffer_size: 1024
      learning_rate: 0.002
      beta: 0.01
      num_epoch: 4
      max_grad_norm: 0.5
      scale_rewards: true
    network_settings:
      hidden_units: 64
      num_layers: 1
      memory:
        sequence_length: 16
        memory_size: 64
    max_steps: 200000
    summary_freq: 10000
env_settings:
  env_path: game:hallway
checkpoint_settings:
  run_id: hallway
