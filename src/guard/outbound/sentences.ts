import { Observable, type MonoTypeOperatorFunction } from 'rxjs';

/** Up to the last sentence's end. A full stop counts only before a space, or `3.14` would be two. */
const SENTENCES = /^[^]*(?:[.!?…؟।]["'”’)\]*_]{0,4}\s|[。！？\n])/;
/** The most that the end of a sentence can have before its last character. */
const LOOK_BACK = 5;

/**
 * Passes text on only once `check` has passed all of it so far. It is asked as each sentence ends, one check at a time,
 * and last of all about the whole text. If it emits false, nothing more passes.
 */
export const bySentence =
  (check: (text: string) => Observable<boolean>): MonoTypeOperatorFunction<string> =>
  (text$) =>
    new Observable((subscriber) => {
      let passed = '';
      /** Whole sentences that wait for a check, and the one that is being written. */
      let ready = '';
      let open = '';
      let tail = '';
      let ended = false;
      let checking = false;

      const checkNext = (): void => {
        if (checking || !(ready || ended)) return;
        const [piece, last] = [ready, ended];
        ready = '';
        checking = true;
        const onChecked = (passes: boolean): void => {
          checking = false;
          passed += piece;
          if (passes && piece) subscriber.next(piece);
          if (passes && !last) checkNext();
          else subscriber.complete();
        };
        subscriber.add(
          check(passed + piece).subscribe({ next: onChecked, error: (error: unknown) => subscriber.error(error) }),
        );
      };

      return text$.subscribe({
        next(text) {
          // Only the new text is searched, so a long sentence costs linear time.
          const end = (SENTENCES.exec(tail + text)?.[0].length ?? 0) - tail.length;
          tail = (tail + text).slice(-LOOK_BACK);
          if (end <= 0) return void (open += text);
          ready += open + text.slice(0, end);
          open = text.slice(end);
          if (!subscriber.closed) checkNext();
        },
        error: (error: unknown) => subscriber.error(error),
        complete() {
          ready += open;
          ended = true;
          if (!subscriber.closed) checkNext();
        },
      });
    });
