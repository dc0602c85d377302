/** The ids of a turn's outbound messages. One id's deltas always belong to one text, so a withdrawn id is retired. */
export class MessageIds {
  private retired?: Set<string>;
  private notices = 0;

  retire(messageId: string): void {
    (this.retired ??= new Set()).add(messageId);
  }

  isRetired(messageId: string): boolean {
    return this.retired?.has(messageId) === true;
  }

  unused(messageId: string): string {
    let unused = messageId;
    for (let attempt = 2; this.isRetired(unused); attempt++) unused = `${messageId}.${attempt}`;
    return unused;
  }

  forNotice(runId: string): string {
    return `${runId}:notice${++this.notices}`;
  }
}
