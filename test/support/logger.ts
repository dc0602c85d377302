/** A logger that keeps its lines. */
export function recordingLogger() {
  const warnings: string[] = [];
  const errors: string[] = [];
  return {
    warnings,
    errors,
    warn: (line: string) => void warnings.push(line),
    error: (line: string) => void errors.push(line),
  };
}
