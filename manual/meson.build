manual = executable('manual', 'main.c', 'man.c', 'completion.c', c_args: strict_warnings,
  dependencies: core_dependency)

# The folder has a page for each command, and only the command table knows which those are.
custom_target(input: 'schedwhy.1.in', output: 'man1',
  command: [manual, 'man', '@INPUT@', '@OUTPUT@'],
  install: true, install_dir: get_option('mandir'))

custom_target(input: 'schedwhy.bash.in', output: 'schedwhy', capture: true,
  command: [manual, 'bash', '@INPUT@'],
  install: true, install_dir: get_option('datadir') / 'bash-completion/completions')
custom_target(input: 'schedwhy.zsh.in', output: '_schedwhy', capture: true,
  command: [manual, 'zsh', '@INPUT@'],
  install: true, install_dir: get_option('datadir') / 'zsh/site-functions')
