import { after, anyCase, anyOf, digitsIn, sequence, type Shape } from './shape.js';

const LABEL = anyCase(/(?:ssn|social[ _]?security(?:[ _]?(?:number|no))?)(?: is)?["']?[ .:=#]{0,3}["']?/);

/** The SSA's POMS RM 10201.035: no number has a part that is all zeros, or starts with 666 or 9. */
const NEVER_ISSUED = /^(?:000|666|9|...00)|0000$/;

/** The social security numbers of the United States. Nine digits without dashes count only after such a name. */
export const ssns: readonly Shape[] = [
  {
    regExp: sequence(
      /\d(?<!(?:\w|\w-).)/,
      anyOf(/\d\d-\d\d-/, sequence(after(LABEL, '.'), /\d\d ?\d\d ?/)),
      /\d{4}(?!-?\w)/,
    ),
    confirm: (match) => !NEVER_ISSUED.test(digitsIn(match)),
  },
];
