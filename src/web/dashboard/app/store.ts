import { useLayoutEffect, useState } from "preact/hooks";

export interface Store<Value> {
  get(): Value;
  set(value: Value): void;
  /** A hook: the component is drawn again when the value changes. */
  use(): Value;
}

/** One value that the whole page shares. */
export function createStore<Value>(initial: Value): Store<Value> {
  let current = initial;
  const listeners = new Set<(value: Value) => void>();
  function useValue(): Value {
    const [, setSeen] = useState(current);
    useLayoutEffect(() => {
      listeners.add(setSeen);
      setSeen(current);
      return () => void listeners.delete(setSeen);
    }, []);
    return current;
  }
  return {
    get: () => current,
    set(value) {
      current = value;
      for (const listener of listeners) listener(value);
    },
    use: useValue,
  };
}

/** As `useState`, and kept through a reload of this tab. */
export function useKept<Value>(key: string, initial: Value): [Value, (value: Value) => void] {
  const [value, setValue] = useState<Value>(() => JSON.parse(sessionStorage.getItem(key) ?? "null") ?? initial);
  function keep(next: Value): void {
    setValue(next);
    sessionStorage.setItem(key, JSON.stringify(next));
  }
  return [value, keep];
}
