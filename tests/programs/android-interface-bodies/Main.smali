.class public LMain;
.super Ljava/lang/Object;

.method static callStatic()V
    .registers 2
    sget-object v1, Ljava/lang/System;->out:Ljava/io/PrintStream;
    :start
    invoke-static {}, LShape;->sides()I
    move-result v0
    :end
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(I)V
    return-void
    :caught
    move-exception v0
    invoke-virtual {v0}, Ljava/lang/Object;->getClass()Ljava/lang/Class;
    move-result-object v0
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(Ljava/lang/Object;)V
    return-void
    .catchall {:start .. :end} :caught
.end method

.method static callOwn()V
    .registers 2
    sget-object v1, Ljava/lang/System;->out:Ljava/io/PrintStream;
    :start
    new-instance v0, LOwn;
    invoke-direct {v0}, LOwn;-><init>()V
    invoke-interface {v0}, LShape;->corners()I
    move-result v0
    :end
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(I)V
    return-void
    :caught
    move-exception v0
    invoke-virtual {v0}, Ljava/lang/Object;->getClass()Ljava/lang/Class;
    move-result-object v0
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(Ljava/lang/Object;)V
    return-void
    .catchall {:start .. :end} :caught
.end method

.method static callInherited()V
    .registers 2
    sget-object v1, Ljava/lang/System;->out:Ljava/io/PrintStream;
    :start
    new-instance v0, LPlain;
    invoke-direct {v0}, LPlain;-><init>()V
    invoke-interface {v0}, LShape;->corners()I
    move-result v0
    :end
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(I)V
    return-void
    :caught
    move-exception v0
    invoke-virtual {v0}, Ljava/lang/Object;->getClass()Ljava/lang/Class;
    move-result-object v0
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(Ljava/lang/Object;)V
    return-void
    .catchall {:start .. :end} :caught
.end method

.method static callMiranda()V
    .registers 2
    sget-object v1, Ljava/lang/System;->out:Ljava/io/PrintStream;
    :start
    new-instance v0, LPlain;
    invoke-direct {v0}, LPlain;-><init>()V
    invoke-virtual {v0}, LPlain;->corners()I
    move-result v0
    :end
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(I)V
    return-void
    :caught
    move-exception v0
    invoke-virtual {v0}, Ljava/lang/Object;->getClass()Ljava/lang/Class;
    move-result-object v0
    invoke-virtual {v1, v0}, Ljava/io/PrintStream;->println(Ljava/lang/Object;)V
    return-void
    .catchall {:start .. :end} :caught
.end method

.method public static main([Ljava/lang/String;)V
    .registers 1
    invoke-static {}, LMain;->callStatic()V
    invoke-static {}, LMain;->callOwn()V
    invoke-static {}, LMain;->callInherited()V
    invoke-static {}, LMain;->callMiranda()V
    return-void
.end method
