load_from:
  - python_module:
      module_name: meetmix_assets.definitions
      location_name: meetmix
