type Awaitable<Value> = Value | Promise<Value>;

/** Texts that wait for a session's next turn, from a wake or from a plugin. */
export interface SystemEvents {
  /** A repeat of the session's last waiting text is coalesced with it. */
  add(sessionKey: string, text: string): Awaitable<'queued' | 'coalesced'>;
  /** Oldest first. They stay until removed, so a turn that fails loses none. */
  waiting(sessionKey: string): Awaitable<readonly { readonly id: string; readonly text: string }[]>;
  remove(sessionKey: string, ids: readonly string[]): Awaitable<void>;
}
