default_settings:
  trainer_type: auto
checkpoint_settings:
  run_id: auto
