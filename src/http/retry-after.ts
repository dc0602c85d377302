/** How long a response asks its client to wait, if it says. Model providers send the finer `retry-after-ms` too. */
export function retryAfterMs(header: (name: string) => string | null | undefined): number | undefined {
  const after = header('retry-after') ?? '';
  const readings = [
    parseFloat(header('retry-after-ms') ?? ''),
    Number(after || NaN) * 1000,
    Date.parse(after) - Date.now(),
  ];
  const ms = readings.find((reading) => !Number.isNaN(reading));
  return ms === undefined ? undefined : Math.max(0, ms);
}
