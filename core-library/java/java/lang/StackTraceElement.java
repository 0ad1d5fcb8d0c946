package java.lang;

public final class StackTraceElement implements java.io.Serializable {
    private final String className, methodName, fileName;
    private final int lineNumber;

    public StackTraceElement(String className, String methodName, String fileName, int lineNumber) {
        this.className = className;
        this.methodName = methodName;
        this.fileName = fileName;
        this.lineNumber = lineNumber;
    }

    public String getClassName() { return className; }
    public String getFileName() { return fileName; }
    public int getLineNumber() { return lineNumber; }
    public String getMethodName() { return methodName; }

    public String toString() {
        String place = lineNumber == -2 ? "Native Method"
                : fileName == null ? "Unknown Source"
                : lineNumber < 0 ? fileName : fileName + ':' + lineNumber;
        return className + '.' + methodName + '(' + place + ')';
    }
}
