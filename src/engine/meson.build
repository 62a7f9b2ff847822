sources += files('causes.c', 'cgroups.c', 'charges.c', 'engine.c', 'feed.c', 'gaps.c', 'history.c',
  'lives.c', 'switch.c', 'throttle.c', 'upkeep.c', 'wake.c')
