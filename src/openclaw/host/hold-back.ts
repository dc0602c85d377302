import type { PluginApi } from '../../hooks/plugin.js';

type Register = () => () => void;

/**
 * An api whose registrations are checked now but take effect at `release`. That lets a whole set of plugins be
 * prepared, however long it takes, and then swapped in within one tick.
 */
export function holdBack(core: PluginApi): { readonly api: PluginApi; readonly release: () => void } {
  let held: Set<() => void> | undefined = new Set();

  const hold = (register: Register): (() => void) => {
    if (!held) return register();
    // Added and removed in one tick: the registry makes its checks, and no dispatch can see it.
    register()();
    let remove: (() => void) | undefined;
    const add = (): void => void (remove = register());
    held.add(add);
    return () => {
      held?.delete(add);
      remove?.();
    };
  };

  return {
    api: {
      ...core,
      on: (name, handler, options) => hold(() => core.on(name, handler, options)),
      addTools: (tools) => hold(() => core.addTools(tools)),
      addCommand: (name, command) => hold(() => core.addCommand(name, command)),
    },
    release() {
      const adds = held ?? [];
      held = undefined;
      for (const add of adds) add();
    },
  };
}
