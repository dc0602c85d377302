/** `{ ...base, ...changes }`, for the paths that every event takes: on Node 20 that spread is up to ten times slower. */
export const amend = <Base extends object, Changes extends object>(
  base: Base | undefined,
  changes?: Changes,
): Base & Changes => Object.assign({}, base, changes);
