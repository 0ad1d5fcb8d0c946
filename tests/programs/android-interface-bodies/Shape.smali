.class public interface abstract LShape;
.super Ljava/lang/Object;

# Android 4.4 loads an interface whose methods have bodies, as long as the file says 035.
.method public static sides()I
    .registers 1
    const/4 v0, 4
    return v0
.end method

.method public corners()I
    .registers 2
    const/4 v0, 5
    return v0
.end method
