# pip builds the target `wheel`, and takes what is tagged python-runtime or bin (pyproject.toml).
# Without pip, the package is installed only beside the command, which exports models with it.
installs_package = get_option('wheel') or has_command
site_packages = command_data
if get_option('wheel')
  site_packages = import('python').find_installation().get_install_dir(pure: false)
endif
package_tag = get_option('wheel') ? 'python-runtime' : 'bin'

subdir('convkit')

if installs_package
  install_subdir(
    'convkit',
    install_dir: site_packages,
    install_tag: package_tag,
    exclude_files: ['meson.build', 'torch/_intervals.py'],
    exclude_directories: [
      '__pycache__',
      'onnx/__pycache__',
      get_option('wheel') ? 'torch/__pycache__' : 'torch',
    ],
  )
endif
if get_option('wheel')
  # In a checkout that file is a link, which pip would unpack from a zip archive as its path.
  install_data(
    '../plots/convkit_plots/intervals.py',
    rename: '_intervals.py',
    install_dir: site_packages / 'convkit/torch',
    install_tag: 'python-runtime',
  )
endif
