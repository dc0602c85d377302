// What a process keeps for hosts that give it no store.

/** State that is kept beside an object, and made when it is first asked for. */
export function shared<Key extends object, State>(make: (key: Key) => State): (key: Key) => State {
  const states = new WeakMap<Key, State>();
  return (key) => states.get(key) ?? (states.set(key, make(key)).get(key) as State);
}

const MOST_REMEMBERED = 1_000;

/** For what a later turn may ask for, or never. No session can reach another's by naming its ids. The oldest makes room. */
export class Recent<Value> {
  private readonly values = new Map<string, Value>();

  get empty(): boolean {
    return this.values.size === 0;
  }

  get(sessionKey: string, id: string): Value | undefined {
    return this.values.get(JSON.stringify([sessionKey, id]));
  }

  /** `undefined` forgets it. */
  set(sessionKey: string, id: string, value: Value | undefined): void {
    const key = JSON.stringify([sessionKey, id]);
    if (value === undefined) return void this.values.delete(key);
    this.values.set(key, value);
    if (this.values.size > MOST_REMEMBERED) this.values.delete(this.values.keys().next().value as string);
  }
}
