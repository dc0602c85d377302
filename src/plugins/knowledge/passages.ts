export interface KnowledgeDocument {
  /** Names the source to the model. */
  readonly path: string;
  /** Markdown. */
  readonly text: string;
}

export interface Passage extends KnowledgeDocument {
  /** The headings that it stands under, outermost first. */
  readonly title: string;
}

const LONGEST = 1_500;

/** A heading is quoted with each of its passages, so a longer line counts as text. */
const HEADING = /^(#{1,6})\s(.{0,300})$/s;

/** As much as fits, ending at a paragraph, or else a sentence or a space. */
const PIECE = new RegExp(
  String.raw`.{1,${LONGEST}}$|.{500,${LONGEST}}\n\n|.{500,${LONGEST}}[\s。！？]|.{1,${LONGEST}}`,
  'gsu',
);

/** A document's sections, with the long ones cut into pieces. */
export function passagesOf({ path, text }: KnowledgeDocument): Passage[] {
  const sections = [{ title: '', lines: [] as string[] }];
  let headings: string[] = [];
  let fence: string | undefined;
  for (const line of text.split(/\r\n?|\n/)) {
    const [, marks, heading = ''] = (fence ? null : HEADING.exec(line)) ?? [];
    if (marks) {
      headings = Object.assign(headings.slice(0, marks.length), { [marks.length - 1]: heading.trim() });
      sections.push({ title: headings.filter(Boolean).join(' > '), lines: [] });
      continue;
    }
    if (!fence) fence = /^\s*(`{3,}(?!.*`)|~{3,})/.exec(line)?.[1];
    else if (line.trimStart().startsWith(fence)) fence = undefined;
    sections.at(-1)?.lines.push(line);
  }
  return sections.flatMap(({ title, lines }) =>
    (lines.join('\n').trim().match(PIECE) ?? []).map((piece) => ({ path, title, text: piece.trim() })),
  );
}
