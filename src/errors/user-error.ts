/** A mistake that the user can put right. The command prints its message, and no stack trace. */
export class UserError extends Error {
  override readonly name = 'UserError';
}
