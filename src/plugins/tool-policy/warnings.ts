// Rules that are valid, and probably do not mean what their author thinks.
import { fits, fitsAny } from '../../hooks/names.js';
import type { ToolSpec } from '../../messages/tool.js';
import { expectTools, hint, type Expectation } from '../expected-tools.js';
import { doubtsAbout } from '../text/doubts.js';
import { isAnchored, treeOf } from '../text/syntax.js';
import { canHave } from './argument.js';
import type { Condition, Rule } from './rule.js';

/** The folder in `^/srv/ui`, `^/srv/` or `^/srv/.*$`. One name with no slash after it may be a chat command. */
function folderIn({ source }: RegExp): string | undefined {
  const start = source.replace(/\.[*+]\$?$/, '').replace(/\\(?=[/.])/g, '');
  return /^\^\/[\w.-]+\/[\w./-]*$/.test(start) ? start.slice(1).replace(/\/$/, '') : undefined;
}

const under = (folder: string): string => `{ under: ${JSON.stringify(folder)} }`;

function aboutCondition(condition: Condition, { action }: Rule): string[] {
  if (!('regExp' in condition)) return [];
  const { given, regExp } = condition;
  const doubts = doubtsAbout(given, under);
  if (doubts.length > 0 || action !== 'allow') return doubts;
  const folder = folderIn(regExp);
  if (folder) return [`${String(regExp)} also allows ${folder}/../secret. For a folder, write ${under(folder)}`];
  const tree = treeOf(regExp);
  if (!tree || isAnchored(tree, 'start') || isAnchored(tree, 'end')) return [];
  if (tree.alternatives.length > 1) {
    return [
      `${String(regExp)} allows more than it seems to, since an anchor holds for one alternative only. Write ^(?:a|b)$`,
    ];
  }
  return [`${String(regExp)} allows every value that holds a match anywhere. Anchor it with ^ and $`];
}

/** What the rules alone show. */
export const warningsAbout = (rules: readonly Rule[]): string[] =>
  rules.flatMap((rule, at) => {
    const warnings = Object.entries(rule.args ?? {}).flatMap(([path, condition]) =>
      aboutCondition(condition, rule).map((doubt) => `rules[${at}].args.${path}: ${doubt}`),
    );
    const covering = rules.findIndex(
      ({ tool, args = {} }) => Object.keys(args).length === 0 && rule.tool.every((name) => fitsAny(name, tool)),
    );
    if (covering < 0 || covering >= at) return warnings;
    return [...warnings, `rules[${at}] is never reached, since rules[${covering}] decides all its calls. Put it first`];
  });

/** Gives the function that checks the rules against a turn's tools. */
export function toolCheck(
  rules: readonly Rule[],
  warn: (warning: string) => void,
): (tools: readonly ToolSpec[]) => void {
  const expectation = (name: string, at: number, paths: readonly string[]): Expectation => ({
    name,
    fits: (tool) => fits(tool, name),
    missing: (suggestion) => warn(`rules[${at}] is for "${name}", and no such tool is offered${suggestion}`),
    found(tools) {
      for (const path of paths) {
        if (tools.some(({ parameters }) => canHave(parameters, path.normalize()))) continue;
        const known = tools.flatMap(({ parameters }) => Object.keys(parameters.properties ?? {}));
        warn(`rules[${at}] never fits ${name}, which has no argument "${path}"${hint(path, known)}`);
      }
    },
  });
  return expectTools(
    rules.flatMap(({ tool, args = {} }, at) => tool.map((name) => expectation(name, at, Object.keys(args)))),
  );
}
