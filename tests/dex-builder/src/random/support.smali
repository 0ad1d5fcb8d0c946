# The fixed part of a random program's Main. The generator fills in the three marked places.

.field static sum:J
.field static recursions:I

.method static mix(J)V
    .registers 6
    sget-wide v0, LMain;->sum:J
    const-wide v2, 0x100000001b3L
    mul-long/2addr v0, v2
    add-long/2addr v0, p0
    const/16 v2, 29
    ushr-long v2, v0, v2
    xor-long/2addr v0, v2
    sput-wide v0, LMain;->sum:J
    return-void
.end method

.method static mix(I)V
    .registers 3
    int-to-long v0, p0
    invoke-static {v0, v1}, LMain;->mix(J)V
    return-void
.end method

# Which NaN an operation gives is unspecified, so all count as one.
.method static mix(D)V
    .registers 2
    invoke-static {p0, p1}, Ljava/lang/Double;->doubleToLongBits(D)J
    move-result-wide p0
    invoke-static {p0, p1}, LMain;->mix(J)V
    return-void
.end method

.method static mix(F)V
    .registers 3
    float-to-double v0, p0
    invoke-static {v0, v1}, LMain;->mix(D)V
    return-void
.end method

.method static mixText(Ljava/lang/String;)V
    .registers 1
    invoke-virtual {p0}, Ljava/lang/String;->hashCode()I
    move-result p0
    invoke-static {p0}, LMain;->mix(I)V
    return-void
.end method

.method static mixClass(Ljava/lang/Object;)V
    .registers 2
    const-string v0, "null"
    if-eqz p0, :named
    invoke-virtual {p0}, Ljava/lang/Object;->getClass()Ljava/lang/Class;
    move-result-object v0
    invoke-virtual {v0}, Ljava/lang/Class;->getName()Ljava/lang/String;
    move-result-object v0
    :named
    invoke-static {v0}, LMain;->mixText(Ljava/lang/String;)V
    return-void
.end method

.method static mix(Ljava/lang/Object;)V
    .registers 4
    invoke-static {p0}, LMain;->mixClass(Ljava/lang/Object;)V
    if-eqz p0, :done
    invoke-static {p0}, Ljava/lang/Thread;->holdsLock(Ljava/lang/Object;)Z
    move-result v0
    invoke-static {v0}, LMain;->mix(I)V
    # arrays
    instance-of v0, p0, Ljava/lang/String;
    if-eqz v0, :not_string
    check-cast p0, Ljava/lang/String;
    invoke-static {p0}, LMain;->mixText(Ljava/lang/String;)V
    return-void
    :not_string
    instance-of v0, p0, LBase;
    if-eqz v0, :done
    check-cast p0, LBase;
    # fields of Base
    :done
    return-void
.end method

# The kind, the program's own frames, and the messages that the runtimes share.
.method static mixThrown(Ljava/lang/Throwable;)V
    .registers 5
    invoke-static {p0}, LMain;->mixClass(Ljava/lang/Object;)V
    invoke-virtual {p0}, Ljava/lang/Throwable;->getStackTrace()[Ljava/lang/StackTraceElement;
    move-result-object v0
    array-length v1, v0
    :next
    if-eqz v1, :message
    add-int/lit8 v1, v1, -1
    aget-object v2, v0, v1
    invoke-virtual {v2}, Ljava/lang/StackTraceElement;->getFileName()Ljava/lang/String;
    move-result-object v3
    if-nez v3, :next
    invoke-virtual {v2}, Ljava/lang/StackTraceElement;->getMethodName()Ljava/lang/String;
    move-result-object v3
    invoke-static {v3}, LMain;->mixText(Ljava/lang/String;)V
    invoke-virtual {v2}, Ljava/lang/StackTraceElement;->getLineNumber()I
    move-result v3
    invoke-static {v3}, LMain;->mix(I)V
    goto :next
    :message
    instance-of v0, p0, Ljava/lang/ArrayIndexOutOfBoundsException;
    instance-of v1, p0, Ljava/lang/ClassCastException;
    or-int/2addr v0, v1
    instance-of v1, p0, Ljava/lang/NegativeArraySizeException;
    or-int/2addr v0, v1
    if-eqz v0, :done
    invoke-virtual {p0}, Ljava/lang/Throwable;->getMessage()Ljava/lang/String;
    move-result-object v0
    # Android's interpreter and its entrypoint describe a failed fill-array-data differently.
    const-string v1, "failed"
    invoke-virtual {v0, v1}, Ljava/lang/String;->startsWith(Ljava/lang/String;)Z
    move-result v1
    if-nez v1, :done
    invoke-static {v0}, LMain;->mixText(Ljava/lang/String;)V
    :done
    return-void
.end method

# An object whose references lead somewhere, and whose numbers come from the argument.
.method static fill(LBase;I)LBase;
    .registers 4
    iput p1, p0, LBase;->i:I
    int-to-long v0, p1
    iput-wide v0, p0, LBase;->j:J
    int-to-double v0, p1
    iput-wide v0, p0, LBase;->d:D
    const/4 v0, 3
    filled-new-array {p1, v0, p1, v0, v0}, [I
    move-result-object v0
    iput-object v0, p0, LBase;->ints:[I
    new-instance v0, LMid;
    invoke-direct {v0}, LMid;-><init>()V
    iput-object p0, v0, LBase;->next:LBase;
    iput-object v0, p0, LBase;->next:LBase;
    iput-object v0, p0, LBase;->vnext:LBase;
    return-object p0
.end method

.method static reset()V
    .registers 2
    const-wide/16 v0, 0
    sput-wide v0, LMain;->sum:J
    new-instance v0, LLeaf;
    invoke-direct {v0}, LLeaf;-><init>()V
    const/4 v1, 2
    sput v1, LMain;->recursions:I
    invoke-static {v0, v1}, LMain;->fill(LBase;I)LBase;
    sput-object v0, LMain;->next:LBase;
    sput-object v0, LMain;->vnext:LBase;
    iget-object v0, v0, LBase;->ints:[I
    sput-object v0, LMain;->ints:[I
    return-void
.end method

.method static report(Ljava/lang/String;)V
    .registers 4
    # statics
    sget-object v2, Ljava/lang/System;->out:Ljava/io/PrintStream;
    invoke-virtual {v2, p0}, Ljava/io/PrintStream;->print(Ljava/lang/String;)V
    const-string v0, " "
    invoke-virtual {v2, v0}, Ljava/io/PrintStream;->print(Ljava/lang/String;)V
    sget-wide v0, LMain;->sum:J
    invoke-virtual {v2, v0, v1}, Ljava/io/PrintStream;->println(J)V
    return-void
.end method

