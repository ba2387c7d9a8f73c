import { condaPrograms } from "./conda.ts";

const { install, pathOf } = condaPrograms("moto-5.1.22", [
  "moto=5.1.22",
  "flask",
  "flask-cors",
  "cfn-lint",
]);

export const awsTool = pathOf;
export default install;
