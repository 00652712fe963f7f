export function createBus() {
  const listeners = new Map();

  function on(name, listener) {
    if (!listeners.has(name)) listeners.set(name, []);
    listeners.get(name).push(listener);
    return () => off(name, listener);
  }

  function off(name, listener) {
    const at = listeners.get(name)?.indexOf(listener) ?? -1;
    if (at >= 0) listeners.get(name).splice(at, 1);
  }

  function once(name, listener) {
    const stop = on(name, (value) => {
      stop();
      listener(value);
    });
    return stop;
  }

  function emit(name, value) {
    for (const listener of listeners.get(name) ?? []) listener(value);
  }

  return { on, off, once, emit };
}
