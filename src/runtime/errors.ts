/** A failure that the user can put right. It is shown without a stack trace. */
export class UserError extends Error {
  readonly exitCode: number = 1;

  constructor(problem: string, fix: string) {
    super(`${problem}\n  ${fix}`.split("\n").map(shortened).join("\n"));
  }
}

const LONGEST_LINE = 1000;

/** A message can quote input of any length. Its two ends say where and what. */
function shortened(line: string): string {
  if (line.length <= LONGEST_LINE) return line;
  return `${line.slice(0, LONGEST_LINE / 2)}…${line.slice(-LONGEST_LINE / 2)}`;
}

/** Bad input or usage. `where` is a file, with a line and column when they are known. */
export class InputError extends UserError {
  override readonly exitCode = 2;

  constructor(where: string, problem: string, fix: string) {
    super(`${where}: ${problem}`, fix);
  }
}

/** For `.catch`: rethrows as a `UserError` that gives the cause after the problem. */
export function failWith(problem: string, fix: string) {
  return (error: unknown): never => {
    if (error instanceof UserError) throw error;
    throw new UserError(`${problem}: ${messageOf(error)}`, fix);
  };
}

export function unreadableFile(path: string, error: unknown): InputError {
  const problem = `cannot be read (${messageOf(error)}).`;
  return new InputError(path, problem, "Check the path and its permissions.");
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** The code of a system error, such as ENOENT. */
export function codeOf(error: unknown): string | undefined {
  return error instanceof Error && "code" in error ? String(error.code) : undefined;
}
