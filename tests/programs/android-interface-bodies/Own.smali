.class public LOwn;
.super Ljava/lang/Object;
.implements LShape;

.method public constructor <init>()V
    .registers 1
    invoke-direct {p0}, Ljava/lang/Object;-><init>()V
    return-void
.end method

.method public corners()I
    .registers 2
    const/4 v0, 6
    return v0
.end method
