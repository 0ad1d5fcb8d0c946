# Every dex 035 opcode, and shapes of bytecode that javac and dx never emit.

.class interface abstract LSized;
.method public abstract size(I)I
.end method

.class LParent;
.method constructor <init>()V
    .registers 1
    invoke-direct/range {p0 .. p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method

.method public size(I)I
    .registers 2
    mul-int/lit8 p1, p1, 3
    return p1
.end method

.class public LMain;
.super LParent;
.implements LSized;
.field static sum:J
.field fieldI:I
.field static staticI:I
.field fieldJ:J
.field static staticJ:J
.field fieldL:Ljava/lang/String;
.field static staticL:Ljava/lang/String;
.field fieldZ:Z
.field static staticZ:Z
.field fieldB:B
.field static staticB:B
.field fieldC:C
.field static staticC:C
.field fieldS:S
.field static staticS:S

.method constructor <init>()V
    .registers 1
    invoke-direct {p0}, LParent;-><init>()V
    return-void
.end method

.method static mix(J)V
    .registers 6
    sget-wide v0, LMain;->sum:J
    const-wide/32 v2, 1000003
    mul-long/2addr v0, v2
    add-long/2addr v0, p0
    sput-wide v0, LMain;->sum:J
    return-void
.end method

.method static mix(I)V
    .registers 3
    int-to-long v0, p0
    invoke-static {v0, v1}, LMain;->mix(J)V
    return-void
.end method

.method static mix(F)V
    .registers 1
    invoke-static {p0}, Ljava/lang/Float;->floatToIntBits(F)I
    move-result p0
    invoke-static {p0}, LMain;->mix(I)V
    return-void
.end method

.method static mix(D)V
    .registers 2
    invoke-static {p0, p1}, Ljava/lang/Double;->doubleToLongBits(D)J
    move-result-wide p0
    invoke-static {p0, p1}, LMain;->mix(J)V
    return-void
.end method

.method static mix(Ljava/lang/Object;)V
    .registers 1
    if-eqz p0, :null
    invoke-virtual {p0}, Ljava/lang/Object;->getClass()Ljava/lang/Class;
    move-result-object p0
    invoke-virtual {p0}, Ljava/lang/Class;->getName()Ljava/lang/String;
    move-result-object p0
    invoke-virtual {p0}, Ljava/lang/String;->hashCode()I
    move-result p0
    invoke-static {p0}, LMain;->mix(I)V
    :null
    return-void
.end method

.method static report(Ljava/lang/String;)V
    .registers 4
    sget-object v2, Ljava/lang/System;->out:Ljava/io/PrintStream;
    invoke-virtual {v2, p0}, Ljava/io/PrintStream;->print(Ljava/lang/String;)V
    sget-wide v0, LMain;->sum:J
    invoke-virtual {v2, v0, v1}, Ljava/io/PrintStream;->println(J)V
    const-wide/16 v0, 1
    sput-wide v0, LMain;->sum:J
    return-void
.end method

.method static ints(II)V
    .registers 8
    neg-int v0, p0
    invoke-static {v0}, LMain;->mix(I)V
    not-int v0, p0
    invoke-static {v0}, LMain;->mix(I)V
    int-to-long v0, p0
    invoke-static {v0, v1}, LMain;->mix(J)V
    int-to-float v0, p0
    invoke-static {v0}, LMain;->mix(F)V
    int-to-double v0, p0
    invoke-static {v0, v1}, LMain;->mix(D)V
    int-to-byte v0, p0
    invoke-static {v0}, LMain;->mix(I)V
    int-to-char v0, p0
    invoke-static {v0}, LMain;->mix(I)V
    int-to-short v0, p0
    invoke-static {v0}, LMain;->mix(I)V
    add-int/lit8 v0, p0, -7
    invoke-static {v0}, LMain;->mix(I)V
    add-int/lit16 v0, p0, -32768
    invoke-static {v0}, LMain;->mix(I)V
    rsub-int/lit8 v0, p0, -7
    invoke-static {v0}, LMain;->mix(I)V
    rsub-int v0, p0, 1234
    invoke-static {v0}, LMain;->mix(I)V
    mul-int/lit8 v0, p0, -7
    invoke-static {v0}, LMain;->mix(I)V
    mul-int/lit16 v0, p0, 1234
    invoke-static {v0}, LMain;->mix(I)V
    div-int/lit8 v0, p0, -7
    invoke-static {v0}, LMain;->mix(I)V
    div-int/lit16 v0, p0, -32768
    invoke-static {v0}, LMain;->mix(I)V
    rem-int/lit8 v0, p0, -7
    invoke-static {v0}, LMain;->mix(I)V
    rem-int/lit16 v0, p0, 1234
    invoke-static {v0}, LMain;->mix(I)V
    and-int/lit8 v0, p0, -7
    invoke-static {v0}, LMain;->mix(I)V
    and-int/lit16 v0, p0, 1234
    invoke-static {v0}, LMain;->mix(I)V
    or-int/lit8 v0, p0, -7
    invoke-static {v0}, LMain;->mix(I)V
    or-int/lit16 v0, p0, 1234
    invoke-static {v0}, LMain;->mix(I)V
    xor-int/lit8 v0, p0, -7
    invoke-static {v0}, LMain;->mix(I)V
    xor-int/lit16 v0, p0, 1234
    invoke-static {v0}, LMain;->mix(I)V
    shl-int/lit8 v0, p0, 33
    invoke-static {v0}, LMain;->mix(I)V
    shr-int/lit8 v0, p0, 33
    invoke-static {v0}, LMain;->mix(I)V
    ushr-int/lit8 v0, p0, 33
    invoke-static {v0}, LMain;->mix(I)V
    if-eq p0, p1, :eq
    invoke-static {v0}, LMain;->mix(I)V
    :eq
    if-eqz p0, :eqz
    invoke-static {v0}, LMain;->mix(I)V
    :eqz
    add-int/lit8 v0, v0, 1
    if-ne p0, p1, :ne
    invoke-static {v0}, LMain;->mix(I)V
    :ne
    if-nez p0, :nez
    invoke-static {v0}, LMain;->mix(I)V
    :nez
    add-int/lit8 v0, v0, 1
    if-lt p0, p1, :lt
    invoke-static {v0}, LMain;->mix(I)V
    :lt
    if-ltz p0, :ltz
    invoke-static {v0}, LMain;->mix(I)V
    :ltz
    add-int/lit8 v0, v0, 1
    if-ge p0, p1, :ge
    invoke-static {v0}, LMain;->mix(I)V
    :ge
    if-gez p0, :gez
    invoke-static {v0}, LMain;->mix(I)V
    :gez
    add-int/lit8 v0, v0, 1
    if-gt p0, p1, :gt
    invoke-static {v0}, LMain;->mix(I)V
    :gt
    if-gtz p0, :gtz
    invoke-static {v0}, LMain;->mix(I)V
    :gtz
    add-int/lit8 v0, v0, 1
    if-le p0, p1, :le
    invoke-static {v0}, LMain;->mix(I)V
    :le
    if-lez p0, :lez
    invoke-static {v0}, LMain;->mix(I)V
    :lez
    add-int/lit8 v0, v0, 1
    add-int v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    add-int/2addr v0, p1
    invoke-static {v0}, LMain;->mix(I)V
    sub-int v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    sub-int/2addr v0, p1
    invoke-static {v0}, LMain;->mix(I)V
    mul-int v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    mul-int/2addr v0, p1
    invoke-static {v0}, LMain;->mix(I)V
    and-int v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    and-int/2addr v0, p1
    invoke-static {v0}, LMain;->mix(I)V
    or-int v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    or-int/2addr v0, p1
    invoke-static {v0}, LMain;->mix(I)V
    xor-int v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    xor-int/2addr v0, p1
    invoke-static {v0}, LMain;->mix(I)V
    shl-int v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    shl-int/2addr v0, p1
    invoke-static {v0}, LMain;->mix(I)V
    shr-int v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    shr-int/2addr v0, p1
    invoke-static {v0}, LMain;->mix(I)V
    ushr-int v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    ushr-int/2addr v0, p1
    invoke-static {v0}, LMain;->mix(I)V
    div-int v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    div-int/2addr v0, p1
    invoke-static {v0}, LMain;->mix(I)V
    rem-int v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    rem-int/2addr v0, p1
    invoke-static {v0}, LMain;->mix(I)V
    return-void
.end method

.method static longs(JJ)V
    .registers 8
    long-to-int v2, p2
    neg-long v0, p0
    invoke-static {v0, v1}, LMain;->mix(J)V
    not-long v0, p0
    invoke-static {v0, v1}, LMain;->mix(J)V
    long-to-int v0, p0
    invoke-static {v0}, LMain;->mix(I)V
    long-to-float v0, p0
    invoke-static {v0}, LMain;->mix(F)V
    long-to-double v0, p0
    invoke-static {v0, v1}, LMain;->mix(D)V
    cmp-long v0, p0, p2
    invoke-static {v0}, LMain;->mix(I)V
    add-long v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    add-long/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    sub-long v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    sub-long/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    mul-long v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    mul-long/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    and-long v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    and-long/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    or-long v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    or-long/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    xor-long v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    xor-long/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    shl-long v0, p0, v2
    invoke-static {v0, v1}, LMain;->mix(J)V
    shl-long/2addr v0, v2
    invoke-static {v0, v1}, LMain;->mix(J)V
    shr-long v0, p0, v2
    invoke-static {v0, v1}, LMain;->mix(J)V
    shr-long/2addr v0, v2
    invoke-static {v0, v1}, LMain;->mix(J)V
    ushr-long v0, p0, v2
    invoke-static {v0, v1}, LMain;->mix(J)V
    ushr-long/2addr v0, v2
    invoke-static {v0, v1}, LMain;->mix(J)V
    div-long v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    div-long/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    rem-long v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    rem-long/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(J)V
    return-void
.end method

.method static floats(FF)V
    .registers 8
    neg-float v0, p0
    invoke-static {v0}, LMain;->mix(F)V
    float-to-int v0, p0
    invoke-static {v0}, LMain;->mix(I)V
    float-to-long v0, p0
    invoke-static {v0, v1}, LMain;->mix(J)V
    float-to-double v0, p0
    invoke-static {v0, v1}, LMain;->mix(D)V
    cmpl-float v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    cmpg-float v0, p0, p1
    invoke-static {v0}, LMain;->mix(I)V
    add-float v0, p0, p1
    invoke-static {v0}, LMain;->mix(F)V
    add-float/2addr v0, p1
    invoke-static {v0}, LMain;->mix(F)V
    sub-float v0, p0, p1
    invoke-static {v0}, LMain;->mix(F)V
    sub-float/2addr v0, p1
    invoke-static {v0}, LMain;->mix(F)V
    mul-float v0, p0, p1
    invoke-static {v0}, LMain;->mix(F)V
    mul-float/2addr v0, p1
    invoke-static {v0}, LMain;->mix(F)V
    div-float v0, p0, p1
    invoke-static {v0}, LMain;->mix(F)V
    div-float/2addr v0, p1
    invoke-static {v0}, LMain;->mix(F)V
    rem-float v0, p0, p1
    invoke-static {v0}, LMain;->mix(F)V
    rem-float/2addr v0, p1
    invoke-static {v0}, LMain;->mix(F)V
    return-void
.end method

.method static doubles(DD)V
    .registers 8
    neg-double v0, p0
    invoke-static {v0, v1}, LMain;->mix(D)V
    double-to-int v0, p0
    invoke-static {v0}, LMain;->mix(I)V
    double-to-long v0, p0
    invoke-static {v0, v1}, LMain;->mix(J)V
    double-to-float v0, p0
    invoke-static {v0}, LMain;->mix(F)V
    cmpl-double v0, p0, p2
    invoke-static {v0}, LMain;->mix(I)V
    cmpg-double v0, p0, p2
    invoke-static {v0}, LMain;->mix(I)V
    add-double v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(D)V
    add-double/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(D)V
    sub-double v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(D)V
    sub-double/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(D)V
    mul-double v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(D)V
    mul-double/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(D)V
    div-double v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(D)V
    div-double/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(D)V
    rem-double v0, p0, p2
    invoke-static {v0, v1}, LMain;->mix(D)V
    rem-double/2addr v0, p2
    invoke-static {v0, v1}, LMain;->mix(D)V
    return-void
.end method

.method static all_ints()V
    .registers 8
    const/16 v1, 10
    new-array v0, v1, [I
    fill-array-data v0, :edges
    mul-int v2, v1, v1
    :next
    add-int/lit8 v2, v2, -1
    div-int v3, v2, v1
    aget v4, v0, v3
    rem-int v3, v2, v1
    aget v6, v0, v3
    :try
    invoke-static {v4, v6}, LMain;->ints(II)V
    :tried
    .catch Ljava/lang/ArithmeticException; {:try .. :tried} :tried
    if-nez v2, :next
    return-void
    :edges
    .array-data 4
        0x0 0x1 -0x1 0x2
        0x1f 0x20 -0x81 0xffff
        0x7fffffff -0x80000000
    .end array-data
.end method

.method static all_longs()V
    .registers 8
    const/16 v1, 12
    new-array v0, v1, [J
    fill-array-data v0, :edges
    mul-int v2, v1, v1
    :next
    add-int/lit8 v2, v2, -1
    div-int v3, v2, v1
    aget-wide v4, v0, v3
    rem-int v3, v2, v1
    aget-wide v6, v0, v3
    :try
    invoke-static {v4, v5, v6, v7}, LMain;->longs(JJ)V
    :tried
    .catch Ljava/lang/ArithmeticException; {:try .. :tried} :tried
    if-nez v2, :next
    return-void
    :edges
    .array-data 8
        0x0L 0x1L -0x1L 0x20L
        0x3fL 0x40L 0x80000000L 0xffffffffL
        -0x100000000L 0x123456789abcdefL 0x7fffffffffffffffL -0x8000000000000000L
    .end array-data
.end method

.method static all_floats()V
    .registers 8
    const/16 v1, 11
    new-array v0, v1, [F
    fill-array-data v0, :edges
    mul-int v2, v1, v1
    :next
    add-int/lit8 v2, v2, -1
    div-int v3, v2, v1
    aget v4, v0, v3
    rem-int v3, v2, v1
    aget v6, v0, v3
    :try
    invoke-static {v4, v6}, LMain;->floats(FF)V
    :tried
    .catch Ljava/lang/ArithmeticException; {:try .. :tried} :tried
    if-nez v2, :next
    return-void
    :edges
    .array-data 4
        0x0 -0x80000000 0x3fc00000 -0x3ff00000
        0x4f000000 -0x31000000 0x5f000000 0x116c2
        0x7f800000 -0x800000 0x7fc00000
    .end array-data
.end method

.method static all_doubles()V
    .registers 8
    const/16 v1, 11
    new-array v0, v1, [D
    fill-array-data v0, :edges
    mul-int v2, v1, v1
    :next
    add-int/lit8 v2, v2, -1
    div-int v3, v2, v1
    aget-wide v4, v0, v3
    rem-int v3, v2, v1
    aget-wide v6, v0, v3
    :try
    invoke-static {v4, v5, v6, v7}, LMain;->doubles(DD)V
    :tried
    .catch Ljava/lang/ArithmeticException; {:try .. :tried} :tried
    if-nez v2, :next
    return-void
    :edges
    .array-data 8
        0x0L -0x8000000000000000L 0x3ff8000000000000L -0x3ffe000000000000L
        0x41e0000000000000L -0x3e20000000000000L 0x43e0000000000000L 0x37a16c262777579cL
        0x7ff0000000000000L -0x10000000000000L 0x7ff8000000000000L
    .end array-data
.end method

# Each kind of value goes into an array, a field and a static, and comes back.
.method static accesses()V
    .registers 6
    new-instance v4, LMain;
    invoke-direct {v4}, LMain;-><init>()V
    const/4 v3, 2
    const/4 v5, 1
    const v0, -0x12345678
    new-array v2, v3, [I
    aput v0, v2, v5
    iput v0, v4, LMain;->fieldI:I
    sput v0, LMain;->staticI:I
    invoke-static {}, Ljava/lang/System;->gc()V
    aget v0, v2, v5
    invoke-static {v0}, LMain;->mix(I)V
    iget v0, v4, LMain;->fieldI:I
    invoke-static {v0}, LMain;->mix(I)V
    sget v0, LMain;->staticI:I
    invoke-static {v0}, LMain;->mix(I)V
    const-wide v0, -0x123456789abcdefL
    new-array v2, v3, [J
    aput-wide v0, v2, v5
    iput-wide v0, v4, LMain;->fieldJ:J
    sput-wide v0, LMain;->staticJ:J
    invoke-static {}, Ljava/lang/System;->gc()V
    aget-wide v0, v2, v5
    invoke-static {v0, v1}, LMain;->mix(J)V
    iget-wide v0, v4, LMain;->fieldJ:J
    invoke-static {v0, v1}, LMain;->mix(J)V
    sget-wide v0, LMain;->staticJ:J
    invoke-static {v0, v1}, LMain;->mix(J)V
    const-string/jumbo v0, "jumbo"
    new-array v2, v3, [Ljava/lang/String;
    aput-object v0, v2, v5
    iput-object v0, v4, LMain;->fieldL:Ljava/lang/String;
    sput-object v0, LMain;->staticL:Ljava/lang/String;
    invoke-static {}, Ljava/lang/System;->gc()V
    aget-object v0, v2, v5
    invoke-static {v0}, LMain;->mix(Ljava/lang/Object;)V
    iget-object v0, v4, LMain;->fieldL:Ljava/lang/String;
    invoke-static {v0}, LMain;->mix(Ljava/lang/Object;)V
    sget-object v0, LMain;->staticL:Ljava/lang/String;
    invoke-static {v0}, LMain;->mix(Ljava/lang/Object;)V
    const/4 v0, 1
    new-array v2, v3, [Z
    aput-boolean v0, v2, v5
    iput-boolean v0, v4, LMain;->fieldZ:Z
    sput-boolean v0, LMain;->staticZ:Z
    invoke-static {}, Ljava/lang/System;->gc()V
    aget-boolean v0, v2, v5
    invoke-static {v0}, LMain;->mix(I)V
    iget-boolean v0, v4, LMain;->fieldZ:Z
    invoke-static {v0}, LMain;->mix(I)V
    sget-boolean v0, LMain;->staticZ:Z
    invoke-static {v0}, LMain;->mix(I)V
    const/16 v0, -128
    new-array v2, v3, [B
    aput-byte v0, v2, v5
    iput-byte v0, v4, LMain;->fieldB:B
    sput-byte v0, LMain;->staticB:B
    invoke-static {}, Ljava/lang/System;->gc()V
    aget-byte v0, v2, v5
    invoke-static {v0}, LMain;->mix(I)V
    iget-byte v0, v4, LMain;->fieldB:B
    invoke-static {v0}, LMain;->mix(I)V
    sget-byte v0, LMain;->staticB:B
    invoke-static {v0}, LMain;->mix(I)V
    const v0, 0xffff
    new-array v2, v3, [C
    aput-char v0, v2, v5
    iput-char v0, v4, LMain;->fieldC:C
    sput-char v0, LMain;->staticC:C
    invoke-static {}, Ljava/lang/System;->gc()V
    aget-char v0, v2, v5
    invoke-static {v0}, LMain;->mix(I)V
    iget-char v0, v4, LMain;->fieldC:C
    invoke-static {v0}, LMain;->mix(I)V
    sget-char v0, LMain;->staticC:C
    invoke-static {v0}, LMain;->mix(I)V
    const/16 v0, -32768
    new-array v2, v3, [S
    aput-short v0, v2, v5
    iput-short v0, v4, LMain;->fieldS:S
    sput-short v0, LMain;->staticS:S
    invoke-static {}, Ljava/lang/System;->gc()V
    aget-short v0, v2, v5
    invoke-static {v0}, LMain;->mix(I)V
    iget-short v0, v4, LMain;->fieldS:S
    invoke-static {v0}, LMain;->mix(I)V
    sget-short v0, LMain;->staticS:S
    invoke-static {v0}, LMain;->mix(I)V
    return-void
.end method

.method static constants()V
    .registers 2
    const/high16 v0, -0x80000000
    invoke-static {v0}, LMain;->mix(F)V
    invoke-static {v0}, LMain;->mix(I)V
    const-wide/high16 v0, 0x7ff0000000000000L
    invoke-static {v0, v1}, LMain;->mix(D)V
    invoke-static {v0, v1}, LMain;->mix(J)V
    const-wide/32 v0, -0x80000000
    invoke-static {v0, v1}, LMain;->mix(J)V
    const-class v0, [[LMain;
    invoke-static {v0}, LMain;->mix(Ljava/lang/Object;)V
    return-void
.end method

.method public size(I)I
    .registers 3
    invoke-super {p0, p1}, LParent;->size(I)I
    move-result v0
    invoke-super/range {p0 .. p1}, LParent;->size(I)I
    move-result p1
    add-int/2addr p1, v0
    return p1
.end method

.method static weigh(IJLjava/lang/Object;DI)J
    .registers 9
    invoke-static {p3}, LMain;->mix(Ljava/lang/Object;)V
    invoke-static {p4, p5}, LMain;->mix(D)V
    sub-int/2addr p0, p6
    int-to-long v0, p0
    sub-long/2addr v0, p1
    return-wide v0
.end method

# The range starts among the locals and ends among the arguments, and a long straddles the two.
.method static spanning(ILjava/lang/Object;DI)[I
    .registers 7
    move v0, p0
    int-to-long v1, p4
    invoke-static/range {v0 .. v6}, LMain;->weigh(IJLjava/lang/Object;DI)J
    move-result-wide v1
    invoke-static {v1, v2}, LMain;->mix(J)V
    long-to-int v1, v1
    const/4 p0, 5
    filled-new-array/range {v0 .. v2}, [I
    move-result-object v0
    return-object v0
.end method

.method static calls()V
    .registers 5
    new-instance v1, LMain;
    # The constructor initialises every copy of the reference.
    move-object v0, v1
    invoke-direct {v0}, LMain;-><init>()V
    const/4 v2, 2
    invoke-virtual/range {v1 .. v2}, LParent;->size(I)I
    move-result v2
    invoke-interface/range {v1 .. v2}, LSized;->size(I)I
    move-result v2
    invoke-interface {v0, v2}, LSized;->size(I)I
    move-result v0
    const/16 v4, -9
    int-to-double v2, v0
    invoke-static/range {v0 .. v4}, LMain;->spanning(ILjava/lang/Object;DI)[I
    move-result-object v0
    const/4 v2, 1
    aget v2, v0, v2
    invoke-static {v2}, LMain;->mix(I)V
    # One register twice in a list, and a result that nobody takes.
    filled-new-array {v2, v2, v4, v2, v4}, [I
    filled-new-array {v1, v0, v1}, [Ljava/lang/Object;
    move-result-object v0
    array-length v2, v0
    invoke-static {v2}, LMain;->mix(I)V
    instance-of v2, v0, [LMain;
    invoke-static {v2}, LMain;->mix(I)V
    check-cast v1, LSized;
    return-void
.end method

.method static moves(I)V
    .registers 700
    move/16 v300, p0
    move/from16 v0, v300
    int-to-long v1, v0
    move-wide/16 v401, v1
    move-wide/16 v400, v401
    new-instance v3, LMain;
    invoke-direct {v3}, LMain;-><init>()V
    move-object/16 v600, v3
    const/4 v3, 0
    invoke-static {}, Ljava/lang/System;->gc()V
    move-wide/from16 v4, v400
    move-object/from16 v6, v600
    nop
    goto/32 :far
    :back
    invoke-static {v6}, LMain;->mix(Ljava/lang/Object;)V
    return-void
    :far
    invoke-static {v4, v5}, LMain;->mix(J)V
    goto/16 :back
.end method

# Three blocks form a cycle that can be entered at each, and the method starts at a loop header.
.method static irreducible(I)V
    .registers 4
    :start
    add-int/lit8 p0, p0, 3
    const/4 v0, 4
    if-lt p0, v0, :start
    const/4 v1, 1
    const-string v2, "a"
    rem-int/lit8 v0, p0, 3
    if-eqz v0, :second
    if-eq v0, v1, :third
    :first
    mul-int/lit8 v1, v1, 3
    new-array v2, p0, [I
    :second
    add-int/2addr v1, p0
    invoke-static {v2}, LMain;->mix(Ljava/lang/Object;)V
    :third
    xor-int/lit8 v1, v1, 5
    add-int/lit8 p0, p0, -1
    if-lez p0, :done
    and-int/lit8 v0, v1, 1
    if-eqz v0, :first
    goto :second
    :done
    invoke-static {v1}, LMain;->mix(I)V
    return-void
.end method

# One register, and the argument's too, holds each type in turn, and conflicts where paths meet.
.method static retyped(I)V
    .registers 3
    if-lez p0, :number
    new-array v0, p0, [J
    invoke-static {}, Ljava/lang/System;->gc()V
    array-length p0, v0
    goto :met
    :number
    mul-int/lit16 v0, p0, 4099
    :met
    invoke-static {}, Ljava/lang/System;->gc()V
    int-to-float v0, p0
    float-to-double v0, v0
    double-to-long v1, v0
    long-to-float p0, v1
    float-to-int v1, p0
    new-instance p0, LParent;
    invoke-direct {p0}, LParent;-><init>()V
    invoke-virtual {p0, v1}, LParent;->size(I)I
    move-result p0
    invoke-static {p0}, LMain;->mix(I)V
    return-void
.end method

# One constant 0 is an int, a float and null, directly and through merges.
.method static zero(I)V
    .registers 7
    const/4 v0, 0
    move v1, v0
    move v2, v0
    move-object v3, v0
    move v4, v0
    :next
    invoke-static {v0}, LMain;->mix(I)V
    invoke-static {v0}, LMain;->mix(F)V
    invoke-static {v0}, LMain;->mix(Ljava/lang/Object;)V
    invoke-static {v4}, LMain;->mix(F)V
    invoke-static {v4}, LMain;->mix(I)V
    if-lez p0, :done
    add-int/2addr v1, p0
    int-to-float v5, p0
    add-float/2addr v2, v5
    new-array v3, p0, [F
    aput v0, v3, v0
    const v4, 0x3fc00000
    add-int/lit8 p0, p0, -2
    goto :next
    :done
    invoke-static {}, Ljava/lang/System;->gc()V
    invoke-static {v1}, LMain;->mix(I)V
    invoke-static {v2}, LMain;->mix(F)V
    if-eq v3, v0, :try
    invoke-static {v3}, LMain;->mix(Ljava/lang/Object;)V
    :try
    if-gez p0, :element
    throw v0
    :element
    aget-wide v1, v0, v0
    invoke-static {v1, v2}, LMain;->mix(D)V
    :caught
    .catch Ljava/lang/NullPointerException; {:try .. :caught} :caught
    return-void
.end method

# Results overwrite half of an operand.
.method static overlapping(I)V
    .registers 6
    const-wide v0, 0x123456789abcdef1L
    move-wide v1, v0
    shl-long v0, v1, p0
    int-to-long v2, p0
    sub-long v1, v0, v2
    neg-long v2, v1
    mul-long v1, v2, v2
    move v3, p0
    ushr-long v2, v1, v3
    not-long v1, v2
    long-to-double v0, v1
    add-double v1, v0, v0
    move-wide v0, v1
    invoke-static {v0, v1}, LMain;->mix(D)V
    const/4 v2, 1
    new-array v1, v2, [J
    const/4 v0, 0
    int-to-long v2, p0
    aput-wide v2, v1, v0
    aget-wide v0, v1, v0
    invoke-static {v0, v1}, LMain;->mix(J)V
    return-void
.end method

# One handler serves sites in two ranges, and sees what each had computed.
.method static shared_handler(I)V
    .registers 8
    const/4 v0, 1
    const-wide/16 v1, 2
    const-string v3, "first"
    :first
    new-array v4, p0, [I
    move-object v3, v4
    div-int v0, v0, p0
    add-long/2addr v1, v1
    const/4 v0, 1
    aget v0, v4, v0
    :first_end
    int-to-long v1, p0
    :second
    const/4 v0, 2
    aput p0, v4, v0
    add-int/lit8 v0, p0, -3
    int-to-long v5, v0
    rem-long/2addr v1, v5
    const/4 v0, 4
    if-eq p0, v0, :cast
    const/4 v3, 0
    fill-array-data v4, :six
    if-eq p0, v0, :cast
    monitor-enter v3
    monitor-exit v3
    :cast
    check-cast v3, Ljava/lang/String;
    :second_end
    return-void
    :handler
    .catch Ljava/lang/RuntimeException; {:first .. :first_end} :handler
    .catchall {:second .. :second_end} :handler
    move-exception v4
    invoke-static {}, Ljava/lang/System;->gc()V
    invoke-static {v0}, LMain;->mix(I)V
    invoke-static {v1, v2}, LMain;->mix(J)V
    invoke-static {v3}, LMain;->mix(Ljava/lang/Object;)V
    invoke-static {v4}, LMain;->mix(Ljava/lang/Object;)V
    return-void
    :six
    .array-data 4
        1 2 3 4 5 6
    .end array-data
.end method

# Empty tables, a table before its switch, and cases that lead backwards or to the next instruction.
.method static switches(I)V
    .registers 2
    goto :start
    :packed
    .packed-switch 1
        :again
        :after
        :again
        :done
    .end packed-switch
    :start
    packed-switch p0, :no_cases
    sparse-switch p0, :no_keys
    :again
    invoke-static {p0}, LMain;->mix(I)V
    add-int/lit8 p0, p0, 1
    packed-switch p0, :packed
    :after
    sparse-switch p0, :sparse
    add-int/lit8 p0, p0, 100
    :done
    invoke-static {p0}, LMain;->mix(I)V
    return-void
    :no_cases
    .packed-switch 0
    .end packed-switch
    :no_keys
    .sparse-switch
    .end sparse-switch
    :sparse
    .sparse-switch
        -0x80000000 -> :done
        0 -> :again
        6 -> :start
        0x7fffffff -> :done
    .end sparse-switch
.end method

# The only way round the loop is through its handler, which is also reached without an exception.
.method static handler_loop(I)V
    .registers 4
    const/4 v0, 3
    new-array v1, v0, [B
    :handler
    add-int/lit8 p0, p0, -1
    invoke-static {p0}, LMain;->mix(I)V
    if-ltz p0, :done
    :try
    aget-byte v2, v1, p0
    :done
    .catch Ljava/lang/ArrayIndexOutOfBoundsException; {:try .. :done} :handler
    return-void
.end method

# Locks without handlers, released through a copy.
.method static odd_locks(I)V
    .registers 5
    const-class v0, LMain;
    new-instance v1, LParent;
    invoke-direct {v1}, LParent;-><init>()V
    monitor-enter v0
    monitor-enter v1
    move-object v2, v1
    invoke-static {v1}, Ljava/lang/Thread;->holdsLock(Ljava/lang/Object;)Z
    move-result v3
    invoke-static {v3}, LMain;->mix(I)V
    monitor-exit v2
    monitor-exit v0
    invoke-static {v1}, Ljava/lang/Thread;->holdsLock(Ljava/lang/Object;)Z
    move-result v3
    invoke-static {v3}, LMain;->mix(I)V
    return-void
.end method

.method public static main([Ljava/lang/String;)V
    .registers 3
    invoke-static {}, LMain;->all_ints()V
    const-string v0, "all_ints "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    invoke-static {}, LMain;->all_longs()V
    const-string v0, "all_longs "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    invoke-static {}, LMain;->all_floats()V
    const-string v0, "all_floats "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    invoke-static {}, LMain;->all_doubles()V
    const-string v0, "all_doubles "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    invoke-static {}, LMain;->accesses()V
    const-string v0, "accesses "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    invoke-static {}, LMain;->constants()V
    const-string v0, "constants "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    invoke-static {}, LMain;->calls()V
    const-string v0, "calls "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    const/4 v0, -1
    :moves
    invoke-static {v0}, LMain;->moves(I)V
    add-int/lit8 v0, v0, 1
    const/4 v1, 7
    if-le v0, v1, :moves
    const-string v0, "moves "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    const/4 v0, -1
    :irreducible
    invoke-static {v0}, LMain;->irreducible(I)V
    add-int/lit8 v0, v0, 1
    const/4 v1, 7
    if-le v0, v1, :irreducible
    const-string v0, "irreducible "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    const/4 v0, -1
    :retyped
    invoke-static {v0}, LMain;->retyped(I)V
    add-int/lit8 v0, v0, 1
    const/4 v1, 7
    if-le v0, v1, :retyped
    const-string v0, "retyped "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    const/4 v0, -1
    :zero
    invoke-static {v0}, LMain;->zero(I)V
    add-int/lit8 v0, v0, 1
    const/4 v1, 7
    if-le v0, v1, :zero
    const-string v0, "zero "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    const/4 v0, -1
    :overlapping
    invoke-static {v0}, LMain;->overlapping(I)V
    add-int/lit8 v0, v0, 1
    const/4 v1, 7
    if-le v0, v1, :overlapping
    const-string v0, "overlapping "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    const/4 v0, -1
    :shared_handler
    invoke-static {v0}, LMain;->shared_handler(I)V
    add-int/lit8 v0, v0, 1
    const/4 v1, 7
    if-le v0, v1, :shared_handler
    const-string v0, "shared_handler "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    const/4 v0, -1
    :switches
    invoke-static {v0}, LMain;->switches(I)V
    add-int/lit8 v0, v0, 1
    const/4 v1, 7
    if-le v0, v1, :switches
    const-string v0, "switches "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    const/4 v0, -1
    :handler_loop
    invoke-static {v0}, LMain;->handler_loop(I)V
    add-int/lit8 v0, v0, 1
    const/4 v1, 7
    if-le v0, v1, :handler_loop
    const-string v0, "handler_loop "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    const/4 v0, -1
    :odd_locks
    invoke-static {v0}, LMain;->odd_locks(I)V
    add-int/lit8 v0, v0, 1
    const/4 v1, 7
    if-le v0, v1, :odd_locks
    const-string v0, "odd_locks "
    invoke-static {v0}, LMain;->report(Ljava/lang/String;)V
    return-void
.end method
