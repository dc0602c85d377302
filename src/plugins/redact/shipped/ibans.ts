import { countrySpecs, isValidIBAN } from 'ibantools';
import { anyOf, sequence, type Shape } from './shape.js';

/**
 * What follows the first four characters. It has the country's length, so that a word after it is not taken in.
 * `ibantools` has the lengths and the checks from SWIFT's registry.
 */
function accounts(): RegExp {
  const countries = new Map<number, string[]>();
  for (const [country, { chars }] of Object.entries(countrySpecs)) {
    if (chars) countries.set(chars, [...(countries.get(chars) ?? []), country]);
  }
  return anyOf(
    ...Array.from(countries, ([chars, codes]) => `(?<=(?:${codes.join('|')})..)(?:[ -]?[A-Z\\d]){${chars - 4}}`),
  );
}

const COUNTRIES = Object.keys(countrySpecs).filter((country) => countrySpecs[country]?.chars);

/** The first groups of one that is printed in fours. Four more could pass for a card. */
export const IBAN_START = sequence(/\b/, anyOf(...COUNTRIES), /\d\d (?:[A-Z\d]{4} ){0,3}/);

export const ibans: readonly Shape[] = [
  {
    regExp: sequence(/[A-Z](?<![A-Za-z\d].)[A-Z]\d\d/, accounts(), /(?![A-Za-z\d])/),
    confirm: (match) => isValidIBAN(match.replace(/[ -]/g, '')),
  },
];
