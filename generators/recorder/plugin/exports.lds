{ global: qemu_plugin_install; qemu_plugin_version; local: *; };
