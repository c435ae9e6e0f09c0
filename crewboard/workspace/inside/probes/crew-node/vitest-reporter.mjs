// Hands vitest the reporter that vitest.cjs has prepared.
export default process[Symbol.for("crewboard.reporter")];
